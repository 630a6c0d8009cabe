"""The figures of an analysis. Each is plain Plotly JSON, which is far quicker than its classes."""
