"""The usage reports and the audit trail."""
