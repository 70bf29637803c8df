"""Operations on images that fit nothing: smoothing, resizing, colours and the minimum cut."""
