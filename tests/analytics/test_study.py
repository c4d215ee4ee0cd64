"""The methods of Study declare the options of the API, of the commands and of the stored runs."""

import inspect

import docstring_parser
import pytest
from typer.testing import CliRunner

from analytics import Study, UserError, loading
from analytics.cli import app
from analytics.risk import training
from analytics.risk.options import RiskTrainingOptions
from warehouse.loaders.options import ImageLoadOptions

METHOD_NAMES = [name for name in dir(Study) if not name.startswith("_")]


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_docstring_describes_every_parameter_the_result_and_an_example(name):
    method = getattr(Study, name)
    docstring = docstring_parser.parse(method.__doc__, docstring_parser.DocstringStyle.NUMPYDOC)
    expected = [parameter for parameter in inspect.signature(method).parameters if parameter != "self"]
    assert [parameter.arg_name.lstrip("*") for parameter in docstring.params if parameter.description] == expected
    assert docstring.returns.description
    assert any(f".{name}(" in example.snippet for example in docstring.examples)


def test_command_and_method_pass_equal_options(study, monkeypatch):
    calls = []
    monkeypatch.setattr(training, "train_risk", lambda _, options: calls.append(options))
    arguments = [
        "train",
        "risk-xgboost",
        "--keep",
        "496",
        "--keep",
        "011",
        "--seed",
        "0",
        "--fit-through",
        "2008-12-31",
    ]
    assert CliRunner().invoke(app, [*arguments, "--study", str(study.root)]).exit_code == 0
    study.train_risk("risk-xgboost", keep=["496", "011"], seed=0, fit_through="2008-12-31")
    assert calls[0] == calls[1] and isinstance(calls[0], RiskTrainingOptions)
    assert (calls[0].model, calls[0].keep, calls[0].seed) == ("risk-xgboost", ("496", "011"), 0)


def test_command_parses_tuple_and_flag_options(study, monkeypatch):
    calls = []
    monkeypatch.setattr(loading, "load_images", lambda _, path, options: calls.append((str(path), options)))
    arguments = ["load", "images", "scans", "--dataset", "lidc", "--window", "-1000", "400", "--replace"]
    assert CliRunner().invoke(app, [*arguments, "--study", str(study.root)]).exit_code == 0
    expected = ImageLoadOptions(dataset="lidc", window=(-1000, 400), crop_mm=50, encoding=None, replace=True)
    assert calls == [("scans", expected)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "best"}, "no recipe best. Pass --recipe default or paper"),
        ({"device": "tpu"}, "no device tpu"),
        ({"folds": 1}, "--folds must be 2 or more"),
        ({"seed": -1}, "--seed must be from 0"),
        ({"fit_through": "soon"}, "--fit-through cannot be soon"),
        ({"model": "risk-forest"}, "no model risk-forest"),
    ],
)
def test_invalid_option_raises_user_error(study, options, message):
    with pytest.raises(UserError, match=message):
        study.train_risk(**options)
