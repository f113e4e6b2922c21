"""Several models share these options, and each gives them defaults of its own."""

from typing import Annotated

from pydantic import Field

Width = Annotated[int, Field(ge=1, le=4096, description="Width of the vectors.")]
Epochs = Annotated[int, Field(ge=1, description="Cap on the epochs of each training stage.")]
Patience = Annotated[
    int,
    Field(
        ge=0,
        description="Epochs without a better validation NDCG before a stage stops, tripled until it beats popularity; "
        "0 skips validation and runs every epoch.",
    ),
]
LearningRate = Annotated[float, Field(gt=0, description="Adam's step size.")]
L2 = Annotated[float, Field(ge=0, description="Weight of the squared norms of the vectors in a batch.")]
Negatives = Annotated[int, Field(ge=1, le=1024, description="Items drawn, per interaction, from those its user lacks.")]
Layers = Annotated[int, Field(ge=1, le=16, description="Rounds of propagation over the graph.")]
Dropout = Annotated[float, Field(ge=0, lt=1, description="Share of the hidden values that are zeroed in training.")]
Temperature = Annotated[float, Field(gt=0, description="Divides the cosines in the contrastive loss.")]
SelfSupervision = Annotated[float, Field(ge=0, description="Weight of the self-supervised loss.")]
Neighbours = Annotated[int, Field(ge=1, description="How many nearest neighbours are kept.")]
Shrink = Annotated[
    float, Field(ge=0, description="Added to the cosine's denominator, to shrink the similarity of small overlaps.")
]
KNN_SEARCH_SPACE = {
    "neighbours": (20, 50, 100, 200, 500, 1000, 2000, 5000, 20000),
    "shrink": (0, 10, 30, 100, 300, 1000),
}
FriendWeight = Annotated[float, Field(gt=0, description="Weight of the friends' mean, beside a query's own items.")]
NodeDropout = Annotated[
    float, Field(ge=0, lt=1, description="Share of the users and items that send no message in a step of training.")
]

DEPTHS = (1, 2, 3, 4, 5, 6)
"""A search tries these numbers of layers."""
