"""Universal codes: stochastic complexity, minimax regret, context trees and portfolios."""
