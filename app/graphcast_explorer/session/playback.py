"""How far the forecast has come, and where the timeline is in it."""

import param

from graphcast._util import write_count


class Playback(param.Parameterized):
    computed = param.Integer(0, doc="Frames of the run that are ready.")
    requested = param.Integer(0, doc="Frames that it was asked for.")
    members_done = param.Integer(0, doc="Members of its ensemble that have all those frames.")
    members_requested = param.Integer(0)
    progress = param.Number(0, doc="Of the run or the download, from 0 to 1.")
    transfer = param.String(doc="How far a fetch has come, or that it is being retried.")
    asks = param.String(doc="The label of the button that lets the run fetch a lot.")
    running = param.Boolean()
    ahead = param.Integer(0, doc="Jobs before the run or the download, in its queue.")
    lead = param.Integer(0, bounds=(0, None), doc="In steps of 6 hours.")
    playing = param.Boolean()
    stored = param.Integer(0, doc="The steps of a store that is shown in the run's place.")

    @property
    def last_lead(self) -> int:
        return self.stored or self.computed

    @property
    def is_on_the_members(self) -> bool:
        """Whether the run itself is done, so that progress is counted in members."""
        return bool(self.members_requested) and self.computed == self.requested

    @property
    def is_stopped(self) -> bool:
        """Whether a run has ended short of what was asked for, by a cancel or a failure."""
        done, asked = (self.computed, self.members_done), (self.requested, self.members_requested)
        return not self.running and done != asked

    @property
    def count_done(self) -> str:
        """Such as "3 of 40 steps", or after those "2 of 8 members"."""
        if self.is_on_the_members:
            return f"{self.members_done} of {self.members_requested} members"
        return f"{self.computed} of {write_count(self.requested, 'step')}"

    @property
    def finished(self) -> int:
        """The steps that are ready, or 0 while more are on their way."""
        return 0 if self.running and self.computed < self.requested else self.computed


NOTHING_COMPUTED = {
    n: Playback.param[n].default for n in Playback.param if n not in ("name", "stored")
}
