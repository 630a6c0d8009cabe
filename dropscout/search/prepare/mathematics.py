"""The version of each built-in model's mathematics."""

# Raise one when a release changes what the model computes or how it is trained, so that its old
# and new trainings are not mixed. Faster kernels, rounding and other random streams do not count.
MATHEMATICS = {"bilstm": 1, "diin": 1}
