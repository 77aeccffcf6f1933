"""`python -m agent_hook.starter FILE.py:OBJECT [ARGS]`. It has few names, as it stands in for the object's file."""

from agent_hook.starter import program as _program

if __name__ == "__main__":
    _program.main()
