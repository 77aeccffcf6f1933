"""A copy of the hook that the server has imported and that nothing has used yet.

A fork gets it when its program imports `agent_hook`, in place of importing some hundred modules. Adapters are not
part of it, because they wrap their framework as they are imported.
"""

import ast
import importlib
import importlib.machinery
import pkgutil
import sys

_LEFT_OUT = ("agent_hook.adapters", "agent_hook.pytest_plugin", "agent_hook.testing")


def forget(*packages):
    """Takes the modules of these packages out of `sys.modules`, and returns them."""
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}


def import_all(package, but=()):
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        if module.name not in but and not module.name.endswith("windows"):
            importlib.import_module(module.name)
            if module.ispkg:
                import_all(module.name, but)


def _readings_of_the_environment(module):
    """Its top-level statements that read `os.environ`, which each program has to run for itself."""
    source = module.__loader__.get_source(module.__name__)
    statements = ast.parse(source).body if "os.environ" in source else []
    plain = [each for each in statements if not isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)]
    return compile(
        ast.Module([each for each in plain if "os.environ" in ast.unparse(each)], []), module.__file__, "exec"
    )


class UnusedHook:
    """A finder and loader for `sys.meta_path`."""

    def __init__(self):
        import_all("agent_hook", but=_LEFT_OUT)
        self._modules = forget("agent_hook")
        self._package = self._modules.pop("agent_hook")
        self._spec = self._package.__spec__
        self._readings = [(_readings_of_the_environment(each), vars(each)) for each in self._modules.values()]

    def find_spec(self, name, path=None, target=None):
        return importlib.machinery.ModuleSpec(name, self) if name == "agent_hook" else None

    def create_module(self, spec):
        return self._package

    def exec_module(self, package):
        sys.meta_path.remove(self)
        sys.modules.update(self._modules)
        for reading, names in self._readings:
            exec(reading, names)
        package.__spec__ = self._spec
        self._spec.loader.exec_module(package)  # Its last line turns the hook on, if the environment asks for that.
