"""Hide the people in pictures and video; key holders get the original back."""
