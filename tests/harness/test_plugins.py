from importlib.metadata import EntryPoint

import pytest

from mvbench import InputError, MethodEntry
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
