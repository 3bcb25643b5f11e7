"""bandcast hops: one file for each of its commands."""

from typer import Typer

from bandcast.cli.hops import audit, backtest, experiment, predict

app = Typer(help="Predict and audit hop sequences.", no_args_is_help=True, rich_markup_mode=None)

for _command in (audit.audit, predict.predict, backtest.backtest, experiment.experiment):
    app.command()(_command)
