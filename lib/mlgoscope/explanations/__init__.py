"""Why a policy decided as it did, and what would change the decision."""
