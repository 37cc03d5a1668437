"""The panel, in `omni.ui`: the same code in Isaac Sim and on `ovui`."""
