from django.urls import path

from tide.pages.people import account, classes, groups, projects, users

urlpatterns = [
    path("people/", users.index, name="people"),
    path("people/<int:pk>/", users.detail, name="person"),
    path("people/<int:pk>/deactivate/", users.deactivate, name="person-deactivate"),
    path("people/<int:pk>/reactivate/", users.reactivate, name="person-reactivate"),
    path("people/<int:pk>/password-link/", users.password_link, name="person-password-link"),
    path("people/groups/", groups.index, name="groups"),
    path("people/groups/new/", groups.edit, name="group-new"),
    path("people/groups/<int:pk>/", groups.edit, name="group-edit"),
    path("people/groups/<int:pk>/delete/", groups.delete, name="group-delete"),
    path("people/projects/", projects.index, name="projects"),
    path("people/projects/new/", projects.edit, name="project-new"),
    path("people/projects/new/class/", classes.new, name="class-new"),
    path("people/projects/<int:pk>/", projects.detail, name="project"),
    path("people/projects/<int:pk>/edit/", projects.edit, name="project-edit"),
    path("people/projects/<int:pk>/remove/<int:user_pk>/", projects.remove_member, name="project-remove"),
    path("people/projects/<int:pk>/default/", projects.make_default, name="project-default"),
    path("people/projects/<int:pk>/students/", classes.add_students, name="project-roster"),
    path("people/projects/<int:pk>/links/", classes.join_link, name="project-links"),
    path(
        "people/projects/<int:pk>/links/<int:link_pk>/revoke/",
        classes.revoke_link,
        name="project-link-revoke",
    ),
    path("people/projects/<int:pk>/notebook/", classes.open_notebook, name="project-notebook"),
    path("people/invitations/", users.invite, name="invitations"),
    path("people/invitations/<int:pk>/revoke/", users.revoke_invitation, name="invitation-revoke"),
    path("people/invitations/<int:pk>/allow-sign-up/", classes.allow_sign_up, name="invitation-sign-up"),
    path("account/", account.profile, name="account"),
    path("account/password/", account.password, name="account-password"),
    path("account/logins/", account.unix_accounts, name="account-logins"),
    path("account/logins/<int:pk>/unlink/", account.unlink, name="account-unlink"),
    path("account/tokens/", account.api_tokens, name="account-tokens"),
    path("account/tokens/<int:pk>/revoke/", account.revoke_token, name="token-revoke"),
]
