"""The filter behind the protocol of SpamAssassin's spamd, which mail servers speak."""
