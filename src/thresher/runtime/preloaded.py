"""What the fork server imports and builds once, for all its children. None may start a thread."""

import encodings.idna  # noqa: F401

import sqlalchemy.dialects.sqlite  # noqa: F401

import thresher.runtime.local_run  # noqa: F401
from thresher.source.spec import Spec

Spec.model_rebuild()  # which is otherwise put off until its first use
