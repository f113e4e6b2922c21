import pytest

from warmstart.data.vocabulary import BLOCKED, ENDED, PENDING, STANDING, Action, tie_state, usual_action

WORDS = {
    Action("view"): "view, VIEWS, Viewed, page_view, pageview, PageView, Product Viewed, view_item, detail-page-view",
    Action("read"): "read, reads, article_read",
    Action("click"): "click, Clicked, item_click",
    Action("play"): "play, plays, Played, listen, watched, video_play",
    Action("like"): "like, Likes, LIKED, thumbs_up, ThumbsUp, thumbsup, thumb up, upvote, loved",
    Action("dislike"): "dislike, Disliked, thumbs-down, THUMBS_DOWN, thumbsdown, downvoted",
    Action("rating"): "rating, RATINGS, rate, rated, review",
    Action("bookmark"): "bookmark, Bookmarked, favorite, favourites, add_to_wishlist, saved",
    Action("comment"): "comment, COMMENT CREATED, commented",
    Action("cart"): "cart, add_to_cart, AddToCart, addtocart, Added to Cart, cart_add, add-to-basket",
    Action("purchase"): "purchase, Purchased, buy, bought, order, Order Completed, transaction",
    Action("share"): "share, shared, Shares",
    Action("follow"): "follow, FOLLOW, followed, subscribe",
    Action("skip"): "skip, skipped, Skips",
    Action("hide"): "hide, hidden, not_interested, dismissed",
    Action("impression"): "impression, Impressions, shown",
    Action("cart", True): "remove_from_cart, RemoveFromCart, removefromcart, removed from cart, cart_remove",
    Action(
        "purchase", True
    ): "refund, Refunded, return, returned, cancel, cancelled, canceled, Cancellation, order_cancelled",
    Action("like", True): "unlike, Unliked, un-like, remove_like",
    Action("follow", True): "unfollow, unsubscribed",
    Action("bookmark", True): "unbookmark, unfavorite, remove_from_wishlist",
    Action("interaction", True): "remove, Removed, delete",
    None: "login, search, 3, add, signup",
}
TIES = {
    STANDING: "accepted, Confirmed, follow, following, friends, friend_request_accepted, TRUE, 1",
    PENDING: "pending, Requested, invited, friend_request, request sent",
    ENDED: "declined, unfollow, Unfollowed, unfriended, distrust, rejected, not_friends, request_denied, 0, -1",
    BLOCKED: "blocked, BLOCK",
    None: "2, maybe",
}


@pytest.mark.parametrize(("read", "table"), [(usual_action, WORDS), (tie_state, TIES)])
def test_the_usual_words_are_known_in_any_spelling(read, table):
    wanted = {word: meaning for meaning, words in table.items() for word in words.split(", ")}
    assert {word: read(word) for word in wanted} == wanted
