"""Tests that spend their time waiting, and so run side by side in one sandbox."""

from concurrent.futures import ThreadPoolExecutor

import pytest


class Together:
    """Decorates tests that take one module-scoped fixture. The first to run starts all selected ones."""

    def __init__(self, fixture="module_cluster"):
        self._fixture = fixture
        self._scenarios = {}
        self._runs = None

    def __call__(self, scenario, name=None):
        name = name or scenario.__name__
        self._scenarios[name] = scenario

        def test(request):
            if self._runs is None:
                self._run_all(request)
            self._runs[request.node.name].result()

        return test

    def each(self, cases):
        """Like `parametrize`, for a test whose second argument is the case."""

        def decorate(scenario):
            for case in cases:
                test = self(lambda shared, case=case: scenario(shared, case), f"{scenario.__name__}[{case}]")

            @pytest.mark.parametrize("case", cases)
            def test_of_case(request, case):
                test(request)

            return test_of_case

        return decorate

    def _run_all(self, request):
        shared = request.getfixturevalue(self._fixture)
        selected = {item.name for item in request.session.items if item.module is request.module}
        with ThreadPoolExecutor(len(self._scenarios)) as threads:
            self._runs = {
                name: threads.submit(scenario, shared)
                for name, scenario in self._scenarios.items()
                if name in selected
            }
