"""A policy of one layer, from its inputs' buckets to its logits."""

from collections.abc import Mapping

from mlgoscope.explanations.explanation import Explanation
from mlgoscope.lessons.pictures.canvas import Box, Picture, side_by_side
from mlgoscope.plots.style import BLUE, ORANGE, SKY


def dense_layer(explanation: Explanation) -> Picture[Mapping[str, int]]:
    """The sum is left to the reader. A click gives an input a value in another bucket."""
    model = explanation.model
    assert model.structure
    (layer,) = model.structure.dense.values()
    assert layer.bias is not None
    ranks = explanation.activations()["normalised inputs"][0]
    picture: Picture[Mapping[str, int]] = Picture("Ranks times weights give a logit", 250)
    inline, decline, argmax = Box(610, 30, 180, 110), Box(610, 170, 180, 56), Box(820, 120, 78, 44)
    for index, spec in enumerate(model.inputs):
        row = Box(2, 30 + 82 * index, 340, 36)
        edges = [int(edge) for edge in model.quantiles[spec.name]]
        value = explanation.features[spec.name].item()
        picture.text(row.at(0, -0.45), f"{spec.name} = {value:,}", "start", is_bold=True)
        choices = [(f"< {edges[0]}", edges[0] - 1), *((f"≥ {edge}", edge) for edge in edges)]
        for bucket, box in enumerate(side_by_side(len(choices), row, gap=3)):
            label, lowest = choices[bucket]
            with picture.clickable(f"{spec.name} {label}", {spec.name: lowest}):
                picture.card(box, [label], SKY, bucket == sum(value >= edge for edge in edges))
        weight, product = layer.weights[index, 1], Box(372, row.y - 6, 170, 48)
        term = ranks[index] * weight + 0  # Adding 0 turns -0 into 0.
        picture.arrow(row.at(1, 0.5), product.at(0, 0.5))
        picture.card(product, [f"{term:+z.2f}", f"rank {ranks[index]:g} × weight {weight:g}"])
        picture.arrow(
            product.at(1, 0.5),
            inline.at(0, 0.25 * (index + 1)),
            colour=BLUE if weight > 0 else ORANGE,
            width=1 + abs(term) / 2,
        )
    summed = [f"logit of “{model.label(1)}”", "the three terms", f"+ a bias of {layer.bias[1]:.1f}"]
    picture.card(inline, summed, BLUE, is_lit=True)
    picture.card(
        decline, [f"logit of “{model.label(0)}”", f"always {layer.bias[0]:g}"], ORANGE, True
    )
    picture.arrow(inline.at(1, 0.5), argmax.at(0.2, 0))
    picture.arrow(decline.at(1, 0.5), argmax.at(0.2, 1))
    picture.card(argmax, ["argmax"])
    return picture
