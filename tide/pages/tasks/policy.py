"""The parameters of the queue's order, for admins."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from hardware.phrases import Phrase
from scheduling.core import access
from scheduling.engine.queue.policy import DAY, HOUR
from scheduling.models import Scheduler
from scheduling.models.scheduler import POLICY_FIELDS
from scheduling.services.queue import controls
from tide.pages.support import Request, edit_view, merge_edits, posted, refusals_on, succeed


class PolicyForm(forms.ModelForm):
    class Meta:
        model = Scheduler
        fields = POLICY_FIELDS


@edit_view
def edit(request: Request) -> HttpResponse:
    access.require_admin(request.user, Phrase("control the scheduler"))
    stored = Scheduler.get()
    policy, form = stored.policy, PolicyForm(posted(request), instance=stored)
    merge_edits(form)
    if form.is_valid():
        with refusals_on(form):
            controls.set_policy(request.user, **form.cleaned_data)
            return succeed(request, Phrase("Saved. The next tick follows it."), "queue-policy")
    context = {
        "form": form,
        "by_length": [(run_s, policy.length_penalty_s(run_s)) for run_s in (600, 4 * HOUR, DAY, 7 * DAY)],
        "by_use": [(percent, policy.use_penalty_s(percent / 100)) for percent in (1, 10, 25, 50)],
    }
    return render(request, "queue/policy.html", context)
