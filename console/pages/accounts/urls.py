from django.urls import path

from console.accounts.sign_in import SignIn, begin_single_sign_on, finish_single_sign_on, sign_out

from .. import audit
from . import views

urlpatterns = [
    path("login/", SignIn.as_view(), name="login"),
    path("login/sso/", begin_single_sign_on, name="sso"),
    path("login/sso/callback/", finish_single_sign_on, name="sso-callback"),
    path("logout/", sign_out, name="logout"),
    path("audit/", audit.listing, name="audit"),
    path("account/", views.account, name="account"),
    path("account/password/", views.change_own_password, name="account-password"),
    path("account/tokens/", views.create_token, name="token-create"),
    path("account/tokens/<int:token_id>/revoke/", views.revoke_token, name="token-revoke"),
    path("users/", views.user_list, name="users"),
    path("users/add/", views.add_user, name="user-add"),
    path("users/<int:user_id>/role/", views.change_role, name="user-role"),
    path("users/<int:user_id>/password/", views.set_password, name="user-password"),
    path("users/<int:user_id>/activate/", views.set_active, {"active": True}, name="user-activate"),
    path("users/<int:user_id>/deactivate/", views.set_active, {"active": False}, name="user-deactivate"),
]
