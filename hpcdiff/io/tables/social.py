"""The columns of posts and of follower graphs, for every command that reads them."""

from hpcdiff.io.tables.fields import Field

_USER = "user_id", "screen_name", "username", "author", "author_id", "node"
_TIME = "timestamp", "created_at", "created_utc", "datetime", "date"
_FOLLOWEE = "followee_id", "followed", "followed_id", "friend", "friend_id", "following"

USER_FIELD = Field("user", "id", _USER, position=0)
TIME_FIELD = Field("time", "time", _TIME, position=1)
FOLLOW_FIELDS = (
    Field("follower", "id", ("follower_id",), position=0, space="user"),
    Field("followee", "id", _FOLLOWEE, position=1, space="user"),
)
