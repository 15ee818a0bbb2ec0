"""How CMS NanoAOD is read."""

from vcb_coffea.config.base import Section


class NanoAODSettings(Section):
    """Branches that standard NanoAOD lacks."""
