"""The commands that show one incident with its evidence."""

import typer

app = typer.Typer()
