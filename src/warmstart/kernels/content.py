"""These kernels compare items by their content. A `lists` argument is the `Adjacency.arrays` of their terms."""

import numpy as np

from warmstart.arrays import Array
from warmstart.kernels.compile import index, serial

Arrays = tuple[Array, ...]


@serial
def sparse_products(lists: Arrays, rows: Array, slots: Array, sums: Array) -> Array:
    """Multiply each row with the sparse vectors of `scatter_add`, and return channels by rows."""
    starts, sizes, columns, _, values = lists
    products = np.zeros((sums.shape[1], len(rows)), np.float32)
    for place, row in enumerate(rows):
        for entry in range(starts[row], starts[row] + sizes[row]):
            slot = slots[index(columns[index(entry)])]
            if slot:
                for channel in range(sums.shape[1]):
                    products[channel, place] += sums[slot, channel] * values[entry, 0]
    return products


@serial
def pair_products(lists: Arrays, width: int, rows: Array, others: Array) -> Array:
    """Multiply each row with each of the others, through an inverted index of those. Return others by rows."""
    starts, sizes, columns, _, values = lists
    count = 1
    for other in others:
        count += sizes[other]
    # Each column heads a linked list of the others that have it. Zero ends a list.
    heads, links = np.zeros(width, np.int32), np.empty(count, np.int32)
    owners, weights, count = np.empty(count, np.int32), np.empty(count, np.float32), 1
    for place, other in enumerate(others):
        for entry in range(starts[other], starts[other] + sizes[other]):
            links[count], owners[count], weights[count] = heads[columns[entry]], place, values[entry, 0]
            heads[columns[entry]] = count
            count += 1
    products = np.zeros((len(others), len(rows)), np.float32)
    for place, row in enumerate(rows):
        for entry in range(starts[row], starts[row] + sizes[row]):
            link = heads[index(columns[index(entry)])]
            while link:
                products[index(owners[index(link)]), place] += weights[index(link)] * values[entry, 0]
                link = links[index(link)]
    return products


@serial
def mapped_rows(lists: Arrays, rows: Array, matrix: Array) -> Array:
    """Compute `lists[rows] @ matrix`. A column beyond the matrix adds nothing."""
    starts, sizes, columns, _, values = lists
    outputs = np.zeros((len(rows), matrix.shape[1]), np.float32)
    for place, row in enumerate(rows):
        output = outputs[place]
        for entry in range(starts[row], starts[row] + sizes[row]):
            if columns[entry] < len(matrix):
                weight, vector = values[entry, 0], matrix[columns[entry]]
                for axis in range(len(output)):
                    output[axis] += weight * vector[axis]
    return outputs


@serial
def pooled(similarities: Array, recency: Array) -> Array:
    """From history by items, return the means of the powers 2, 4 and 8, that of 4 by recency, and the maximum."""
    result = np.zeros((5, similarities.shape[1]), np.float32)
    share = np.float32(1 / max(1, len(recency)))
    for number in range(len(recency)):
        for item in range(similarities.shape[1]):
            value = max(similarities[number, item], np.float32(0))
            square = value * value
            fourth = square * square
            result[0, item] += share * square
            result[1, item] += share * fourth
            result[2, item] += share * fourth * fourth
            result[3, item] += recency[number] * fourth
            result[4, item] = max(result[4, item], value)
    return result


@serial
def nearness(points: Array, others: Array, scale: float) -> Array:
    """Return 1 / (1 + distance / scale) ** 0.25 as others by points, so that `pooled` spans streets to countries."""
    result = np.empty((len(others), len(points)), np.float32)
    for number in range(len(others)):
        x, y, z = others[number]
        for place in range(len(points)):
            distance = np.sqrt((points[place, 0] - x) ** 2 + (points[place, 1] - y) ** 2 + (points[place, 2] - z) ** 2)
            result[number, place] = 1 / np.sqrt(np.sqrt(np.float32(1) + distance / np.float32(scale)))
    return result
