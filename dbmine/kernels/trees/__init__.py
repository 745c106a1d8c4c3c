"""The tree grower that single trees and ensembles share."""
