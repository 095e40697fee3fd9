"""The ways to fetch a page other than plain HTTP. `base` is their public interface."""
