"""`fuzzyswarm predict`."""

from fuzzyswarm.cli import options
from fuzzyswarm.cli.messages import describe_prediction
from fuzzyswarm.cli.terminal import finish, running_a_job


def predict(
    model: options.Model,
    file: options.File,
    out: options.Out = None,
    id_column: options.Id = None,
    label: options.Label = None,
    missing: options.Missing = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    format: options.Format = "csv",
    stream: options.Stream = None,
    quiet: options.Quiet = False,
) -> None:
    """Give the rows of a table their memberships in a saved model.

    Columns match the model's by name, and are scaled as the model's own rows were.
    """
    given = dict(locals())
    with running_a_job(quiet):
        out, arguments = options.job_arguments(given, "predicted")

        from fuzzyswarm.jobs import predict_file

        result = predict_file(source=file, out=out, **arguments)
    finish(describe_prediction(result.summary), result.writers(), out, result.drift_warnings, quiet)
