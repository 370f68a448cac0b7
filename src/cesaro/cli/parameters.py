"""The forms of option that the commands use, and the parameters that several commands share."""

from typing import Annotated, Any

import typer


def option(metavar: str, help: str, *names: str) -> Any:
    """An option that takes a value. Without `names`, it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=help)


def flag(name: str, help: str) -> Any:
    """An option that takes no value."""
    return typer.Option(name, help=help)


MODEL_FORMS = "a file, a built-in name such as riverswim:n=10, gym:NAME or file.py:function"
Model = Annotated[str, typer.Argument(help=f"The model: {MODEL_FORMS}.")]
Minimize = Annotated[bool, flag("--minimize", "Read the rewards as costs, and minimize them.")]
AsJSON = Annotated[bool, flag("--json", "Print JSON and nothing else.")]
