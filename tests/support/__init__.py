"""What the tests share: servers on loopback, and the public cases."""
