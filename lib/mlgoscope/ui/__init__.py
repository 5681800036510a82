"""The dashboard's widgets and state. Whatever they show is computed in the layers below."""
