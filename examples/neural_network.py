"""The forward pass of a small neural network. Its weights stay on the cores, and each core takes some inputs."""

import numpy as np

import epy
from epy import define_on_device, offload

layers = []  # on the cores, the resident variable of this name


@offload
def forward(x):
    for weights, biases in layers[:-1]:
        x = np.maximum(x @ weights.T + biases, 0)
    weights, biases = layers[-1]
    scores = x @ weights.T + biases
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def load(network):
    """Takes a list of each layer's weights and biases. All but the last layer are followed by a ReLU."""
    define_on_device("layers", network)


def predict(inputs):
    return np.vstack(forward(epy.split(inputs)))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    load([(random.normal(size=shape) / 4, random.normal(size=shape[0])) for shape in [(24, 16), (4, 24)]])
    classes = predict(random.normal(size=(320, 16))).argmax(axis=1)
    print("Inputs in each class:", *np.bincount(classes))
