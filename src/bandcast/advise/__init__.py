"""Channel recommendations."""
