"""The forward pass of a small neural network. Its weights stay on the cores, and each core takes some inputs."""

import math

import numpy as np

import epy
from epy import define_on_device, offload

layers = []  # on the cores, the resident variable of this name


def dense(x, weights, biases, floor):
    out = np.empty(len(biases))
    for i in range(len(biases)):
        total = biases[i]
        for j in range(len(x)):
            total += weights[i, j] * x[j]
        out[i] = max(total, floor)
    return out


def softmax(x):
    largest = x.max()
    powers = [math.exp(value - largest) for value in x]
    total = sum(powers)
    return [power / total for power in powers]


@offload
def forward(inputs):
    last_weights, last_biases = layers[-1]
    probabilities = np.zeros((len(inputs), len(last_biases)))
    for i, x in enumerate(inputs):
        for weights, biases in layers[:-1]:
            x = dense(x, weights, biases, 0.0)
        probabilities[i] = softmax(dense(x, last_weights, last_biases, -math.inf))
    return probabilities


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
