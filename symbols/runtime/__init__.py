"""Running a graph: the reference engine, the tuned engine, their kernels and the random generator."""
