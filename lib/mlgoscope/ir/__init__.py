"""A model as plain data: tensor specs, the graph, what each op computes, and TOSA text."""
