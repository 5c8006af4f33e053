"""Facts about the IR. An analysis changes nothing, and answers proved or unknown."""
