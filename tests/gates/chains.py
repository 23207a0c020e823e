def earlier_calls(verdict):
    """The calls that the last gate consulted relied on."""
    return [link.call for link in verdict.provenance.contributing[-1].contributing if link.call]
