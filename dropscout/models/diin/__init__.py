"""The Densely Interactive Inference Network of Gong, Luo and Zhang (2018)."""
