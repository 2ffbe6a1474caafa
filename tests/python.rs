//! Runs the tests of the Python package, which are in `tests/python/`, against this build of the engine.

use crate::harness::{Workspace, assert_contains_all, repository, tools};

#[test]
fn the_python_package_passes_its_tests() {
    let Some(tool_setup) = tools("pytest") else { return };
    let repository = repository().display();
    let engine = env!("CARGO_BIN_EXE_engine");

    let printed = Workspace::empty().shell(&format!(
        "{tool_setup}; export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH='{repository}/python' SCRAPE_ENGINE='{engine}'; \
         pytest -p no:cacheprovider --quiet '{repository}/tests/python' >&2 && echo passed"
    ));

    assert_contains_all(&printed, &["passed"]);
}
