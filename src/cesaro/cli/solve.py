"""The command ``cesaro solve``."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cesaro.cli.convert import check_output
from cesaro.cli.parameters import Minimize, Model, flag, option
from cesaro.errors import ModelError

if TYPE_CHECKING:
    from cesaro.planning import Solution

_MOST_ROWS = 30
_TABLES = ".csv", ".tsv", ".txt", ".xlsx"


def solve(
    model: Model,
    out: Annotated[
        Path | None, option("FILE", "Write a row for each state to this .csv or .xlsx file.")
    ] = None,
    minimize: Minimize = False,
    force: Annotated[bool, flag("--force", "Replace FILE if it exists.")] = False,
) -> None:
    """Show a model's optimal gain and policy.

    Each state gets a row with its action, bias, gap and long-run share of time.
    """
    from cesaro import loading, planning
    from cesaro._util import tables, text

    if out is not None:
        if out.suffix.lower() not in _TABLES:
            raise ModelError(f"{out} should end in {', '.join(_TABLES)}")
        check_output(model, out, force)
    mdp = loading.load_mdp(model)
    solution = planning.solve(mdp, minimize=minimize)
    columns = _columns(solution)
    gain = tables.number(float(mdp.start @ solution.gain), 10)
    title = f"{mdp.name}: {'least average cost' if minimize else 'optimal gain'} {gain} "
    title += "per unit of time" if mdp.timing else "per step"
    title += " from the start" if solution.gain.min() < solution.gain.max() else ""
    if out is not None:
        from cesaro.formats._tabular.writer import write_table

        write_table(out, columns)
        typer.echo(text.terminal(title))
        typer.echo(text.terminal(f"wrote {out}: {text.counted(mdp.n_states, 'state')}"))
        return
    heads = ["state", "action", "bias", "gap", "share"]

    def shown(cell: object) -> str:
        if isinstance(cell, float):
            return tables.number(cell, 6)
        return "" if cell is None else str(cell)

    rows = list(zip(*(map(shown, columns[head][:_MOST_ROWS]) for head in heads), strict=True))
    hidden = mdp.n_states - len(rows)
    note = f"... and {hidden:,} more, which --out writes" if hidden else ""
    typer.echo(tables.as_text([tables.Table(title, rows, heads, note)]))


def _columns(solution: "Solution") -> dict[str, list[Any]]:
    """The solution's frame as cells: labels as text, and a blank for a gap with no other action."""
    from cesaro.formats._tabular.writer import protect
    from cesaro.model import policy_pairs

    mdp, columns = solution.mdp, {}
    for name, column in solution.frame.items():
        columns[name] = values = column.tolist()
        if column.dtype.kind not in "biuf":
            columns[name] = [None if it is None else str(it) for it in values]
    if mdp.state_labels:
        columns["state"] = protect(mdp.state_labels)
    if labels := mdp.pair_labels:
        pairs = policy_pairs(mdp, solution.policy).tolist()
        columns["action"] = protect([labels[pair] for pair in pairs])
    columns["gap"] = [None if math.isinf(it) else it for it in columns["gap"]]
    return columns
