from django.contrib.auth.views import LogoutView
from django.db import transaction
from django.urls import path

from . import pages
from .sign_in import SignIn

urlpatterns = [
    path("login/", SignIn.as_view(), name="login"),
    path("logout/", transaction.atomic(LogoutView.as_view()), name="logout"),
    path("account/", pages.account, name="account"),
    path("account/password/", pages.change_own_password, name="account-password"),
    path("account/tokens/", pages.create_token, name="token-create"),
    path("account/tokens/<int:token_id>/revoke/", pages.revoke_token, name="token-revoke"),
    path("users/", pages.user_list, name="users"),
    path("users/add/", pages.add_user, name="user-add"),
    path("users/<int:user_id>/role/", pages.change_role, name="user-role"),
    path("users/<int:user_id>/password/", pages.set_password, name="user-password"),
    path("users/<int:user_id>/activate/", pages.set_active, {"active": True}, name="user-activate"),
    path("users/<int:user_id>/deactivate/", pages.set_active, {"active": False}, name="user-deactivate"),
]
