import json
from importlib.metadata import EntryPoint

import pytest

from mvbench import InputError, MethodEntry
from mvbench.authoring import details
from mvbench.plugins import catalog as listing
from mvbench.plugins.catalog import Catalog

HEAD = "from mvbench import *\n"
GOOD = HEAD + "@hookimpl\ndef mvbench_methods(): return [MethodEntry('good', '', 'x:Y')]"


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def catalog(**plugins):
        for name, text in plugins.items():
            (tmp_path / f"{tmp_path.name}_{name}.py").write_text(text)
        return Catalog(EntryPoint(name, f"{tmp_path.name}_{name}", "mvbench") for name in plugins)

    return catalog


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("raise RuntimeError('no')", "RuntimeError: no"),
        ("raise SystemExit(3)", "SystemExit"),
        (HEAD + "@hookimpl\ndef mvbench_method(): return []", "Did you mean 'mvbench_methods'"),
        (HEAD + "def mvbench_methods(): return []", "lacks the decorator"),
        (HEAD + "@hookimpl\ndef mvbench_methods(): return 1 / 0", "ZeroDivisionError"),
        (HEAD + "@hookimpl\ndef mvbench_methods(): return ['x']", "MethodEntry objects"),
        (GOOD.replace("'good'", "'a:b'"), "may hold only"),
        (HEAD + "def mvbench_metods(): return []", "Did you mean 'mvbench_methods'"),
        (HEAD, "It has no hook"),
        (GOOD.replace("[", "").replace("]", ""), "must return a list"),
        (GOOD + "\nMVBENCH_INTERFACE = '1'", "must be a whole number"),
    ],
)
def test_a_broken_plugin_is_listed_with_its_error_and_stops_no_other(install, text, error):
    catalog = install(broken=text, sound=GOOD)
    assert error in catalog.plugins[0].error
    assert catalog.get(MethodEntry, "good").target == "x:Y"
    with pytest.raises(InputError, match=r"plugin 'broken'.* did not load"):
        catalog.get(MethodEntry, "its-method")


def test_a_duplicate_name_is_an_error_that_names_both_owners(install):
    catalog = install(one=GOOD, two=GOOD, three=GOOD.replace("'good'", "'other'"))
    with pytest.raises(InputError, match=r"plugin 'one'.* and by plugin 'two'"):
        catalog.get(MethodEntry, "good")
    assert "'good'" in catalog.plugins[1].error
    assert catalog.get(MethodEntry, "other").name == "other"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD + "\nMVBENCH_INTERFACE = 99", "written for plugin interface 99"),
        (GOOD + "\n@hookimpl\ndef mvbench_plots(): return []", "Unknown hook 'mvbench_plots'"),
        (GOOD.replace("'x:Y'", "'x:Y', gpu=True"), "Unknown MethodEntry field 'gpu'"),
        (GOOD.replace("methods()", "methods(config)"), "config"),
        ("from mvbench import PlotEntry", "PlotEntry"),
        ("import mvbench\nmvbench.PlotEntry", "PlotEntry"),
    ],
)
def test_a_plugin_for_a_newer_interface_is_told_to_upgrade(install, text, words):
    (plugin,) = install(newer=text).plugins
    assert words in plugin.error
    assert "upgrade mvbench" in plugin.error.lower()
    assert not plugin.entries


def test_a_missing_library_is_not_blamed_on_mvbench(install):
    assert "upgrade" not in install(broken="import no_such_library").plugins[0].error


def test_a_plugin_may_declare_its_interface_offer_optional_hooks_and_print(install, capsys):
    text = GOOD + "\nMVBENCH_INTERFACE = 1\nprint('hello')\n"
    text += "@hookimpl(optionalhook=True)\ndef mvbench_plots(): return []"
    (plugin,) = install(sound=text).plugins
    assert (plugin.error, len(plugin.entries)) == ("", 1)
    assert capsys.readouterr() == ("", "hello\n")


def test_list_shows_a_methods_parameters_needs_citation_and_package(cli):
    (row,) = json.loads(cli("list", "methods", "mvc-lfa-oracle", "--format", "json").stdout)
    assert (row["params"]["grid"], row["needs"]["complete"], row["oracle"]) == (True, True, True)
    assert not {"n_clusters", "random_state"} & row["params"].keys()
    text = cli("list", "methods", "pvc").stdout
    for words in ("lam=1e-06", "2 or more views", "AAAI 2014", "mvbench 0.", "lam: "):
        assert words in text
    assert "\n@inproceedings{pvc,\n  author = " in text


@pytest.mark.parametrize(
    ("kind", "name", "words"),
    [
        ("datasets", "synthetic", "n_samples=300"),
        ("protocols", "by-class", "odds="),
        ("metrics", "davies-bouldin", "higher_is_better  false"),
        ("experiments", "quickstart", 'datasets = ["digit"]'),
        ("plugins", "baselines", "kmeans"),
    ],
)
def test_list_describes_one_of_any_kind(cli, kind, name, words):
    assert words in cli("list", kind, name).stdout
    misspelt = cli("list", kind, name + "x")
    assert misspelt.returncode == 2
    assert f"Did you mean '{name}'" in misspelt.stderr


def test_a_method_that_cannot_be_imported_is_described_by_its_error(install, monkeypatch):
    catalog = install(lazy=GOOD)
    for module in (details, listing):
        monkeypatch.setattr(module, "catalog", lambda: catalog)
    with pytest.raises(InputError, match=r"'good' of plugin 'lazy'.*No module named 'x'"):
        details.details("methods", "good")
