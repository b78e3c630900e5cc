"""canopyd tenure ..."""

import typer

app = typer.Typer(no_args_is_help=True, help="Tenure layers and their rules.")
