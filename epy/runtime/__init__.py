"""Everything between the public interface and a back end. None of it is public."""
