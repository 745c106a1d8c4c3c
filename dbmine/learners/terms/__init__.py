"""What a matrix of documents and terms gives: topics, related documents and a hierarchy of terms."""
