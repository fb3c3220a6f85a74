"""The built-in policies, one file each. `registry.py` names them."""
