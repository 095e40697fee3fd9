# Most shops need no more than this.
extends: ../base.yaml
start: https://alder.example/
