// Runs in MLflow's page before its own code, to keep a saved view through Reload and Back.
//
// MLflow loads a view's columns and charts only from an address that has no filter or order, and
// then writes the view's filter and order into the address. So they are taken out until MLflow has
// loaded the view, and then put back, as the reader may have changed them.
(() => {
  const FILTER_AND_ORDER = [
    "searchFilter", "orderByKey", "orderByAsc", "startTime",
    "lifecycleFilter", "modelVersionFilter", "datasetsFilter",
  ];
  const replaceState = history.replaceState.bind(history);
  const query = () => new URLSearchParams(location.hash.split("?")[1]);
  const setQuery = parts =>
    replaceState(history.state, "", `${location.hash.split("?")[0]}?${parts}`);
  let setAside = [];

  function beforeLoading() {
    const parts = query();
    const names = parts.has("viewStateShareKey") ? FILTER_AND_ORDER.filter(n => parts.has(n)) : [];
    setAside = names.map(name => [name, parts.get(name)]);
    names.forEach(name => parts.delete(name));
    if (names.length) setQuery(parts);
  }

  function afterLoading(isNewView) {
    const parts = query(), view = parts.get("viewStateShareKey");
    if (!view || !parts.has("searchFilter")) return;
    const before = String(parts);
    setAside.splice(0).forEach(([name, value]) => parts.set(name, value));
    // A view cannot say that it opens on its charts.
    if (isNewView && view.startsWith("curves")) parts.set("compareRunsMode", "CHART");
    if (isNewView && ["means", "verdicts", "cells"].includes(view)) parts.delete("compareRunsMode");
    if (String(parts) === before) return;
    setQuery(parts);
    dispatchEvent(new PopStateEvent("popstate", { state: history.state }));
  }

  history.replaceState = (...given) => {
    const isNewView = !query().has("searchFilter") && !setAside.length;
    replaceState(...given);
    setTimeout(afterLoading, 0, isNewView);
  };
  addEventListener("popstate", event => event.isTrusted && beforeLoading());
  beforeLoading();

  // On a first visit, MLflow would show its pages for language models, and open its assistant over
  // a third of the table.
  localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
  localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
})();
