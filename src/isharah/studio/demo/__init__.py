"""A filled example of the studio, on synthetic signers."""
