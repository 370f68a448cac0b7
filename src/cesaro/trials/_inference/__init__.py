"""What a cohort's outcomes show, as functions of arrays that live trials and rehearsals share."""
