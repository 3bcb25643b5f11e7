"""Limits for commands that do little but start."""


def typer():
    """importing Typer."""
    import typer  # noqa: F401


def jax():
    """importing JAX and compiling one product."""
    import jax

    jax.jit(lambda x: x @ x)(jax.numpy.ones((64, 64))).block_until_ready()
