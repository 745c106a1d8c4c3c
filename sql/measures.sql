-- A rule's measures, each over its four counts: baskets with both sides, with the antecedent, with the consequent, and
-- in all. Undefined is NULL. A plan copies these lines in, so each must be one line that calls no other macro.
CREATE OR REPLACE TEMP MACRO rule_support(n_both, n_left, n_right, n) AS nullif(n_both::DOUBLE / n, 'nan');
CREATE OR REPLACE TEMP MACRO rule_confidence(n_both, n_left, n_right, n) AS nullif(n_both::DOUBLE / n_left, 'nan');
CREATE OR REPLACE TEMP MACRO rule_lift(n_both, n_left, n_right, n) AS nullif(n_both::DOUBLE * n / (n_left::DOUBLE * n_right), 'nan');
CREATE OR REPLACE TEMP MACRO rule_coverage(n_both, n_left, n_right, n) AS nullif(n_left::DOUBLE / n, 'nan');
CREATE OR REPLACE TEMP MACRO rule_leverage(n_both, n_left, n_right, n) AS nullif((n_both::DOUBLE * n - n_left::DOUBLE * n_right) / n / n, 'nan');
CREATE OR REPLACE TEMP MACRO rule_conviction(n_both, n_left, n_right, n) AS nullif(n_left::DOUBLE * (n - n_right) / (n::DOUBLE * (n_left - n_both)), 'nan');
CREATE OR REPLACE TEMP MACRO rule_cosine(n_both, n_left, n_right, n) AS nullif(n_both::DOUBLE / sqrt(n_left::DOUBLE * n_right), 'nan');
CREATE OR REPLACE TEMP MACRO rule_jaccard(n_both, n_left, n_right, n) AS nullif(n_both::DOUBLE / (n_left - n_both + n_right), 'nan');
CREATE OR REPLACE TEMP MACRO rule_kulczynski(n_both, n_left, n_right, n) AS nullif((n_both::DOUBLE / n_left + n_both::DOUBLE / n_right) / 2, 'nan');
CREATE OR REPLACE TEMP MACRO rule_imbalance_ratio(n_both, n_left, n_right, n) AS nullif(abs(n_left - n_right)::DOUBLE / (n_left - n_both + n_right), 'nan');
CREATE OR REPLACE TEMP MACRO rule_all_confidence(n_both, n_left, n_right, n) AS nullif(n_both::DOUBLE / greatest(n_left, n_right), 'nan');
CREATE OR REPLACE TEMP MACRO rule_max_confidence(n_both, n_left, n_right, n) AS nullif(n_both::DOUBLE / least(n_left, n_right), 'nan');
CREATE OR REPLACE TEMP MACRO rule_certainty(n_both, n_left, n_right, n) AS nullif((n_both::DOUBLE * n - n_left::DOUBLE * n_right) / (n_left::DOUBLE * (n - n_right)), 'nan');
CREATE OR REPLACE TEMP MACRO rule_added_value(n_both, n_left, n_right, n) AS nullif((n_both::DOUBLE * n - n_left::DOUBLE * n_right) / n_left::DOUBLE / n, 'nan');
CREATE OR REPLACE TEMP MACRO rule_odds_ratio(n_both, n_left, n_right, n) AS nullif(n_both::DOUBLE * (n - n_left - n_right + n_both) / ((n_left - n_both)::DOUBLE * (n_right - n_both)), 'nan');
CREATE OR REPLACE TEMP MACRO rule_phi(n_both, n_left, n_right, n) AS nullif((n_both::DOUBLE * n - n_left::DOUBLE * n_right) / sqrt(n_left::DOUBLE * n_right * (n - n_left) * (n - n_right)), 'nan');
CREATE OR REPLACE TEMP MACRO rule_chi_square(n_both, n_left, n_right, n) AS nullif(n * pow(n_both::DOUBLE * n - n_left::DOUBLE * n_right, 2) / (n_left::DOUBLE * n_right * (n - n_left) * (n - n_right)), 'nan');
CREATE OR REPLACE TEMP MACRO rule_zhang(n_both, n_left, n_right, n) AS nullif((n_both::DOUBLE * n - n_left::DOUBLE * n_right) / greatest(n_both::DOUBLE * (n - n_left), n_left::DOUBLE * (n_right - n_both)), 'nan');
-- One-sided: the hypergeometric tail from n_both up. Terms over nine deviations past the start or the mean are too small to count.
CREATE OR REPLACE TEMP MACRO rule_fisher_p(n_both, n_left, n_right, n) AS CASE WHEN n > 1e9 THEN error('Fisher''s test takes at most a billion baskets') WHEN n > 0 AND n_both + n_left + n_right >= 0 THEN least(1, list_sum([exp(lgamma(n_left + 1) + lgamma(n - n_left + 1) + lgamma(n_right + 1) + lgamma(n - n_right + 1) - lgamma(n + 1) - lgamma(k + 1) - lgamma(n_left - k + 1) - lgamma(n_right - k + 1) - lgamma(n - n_left - n_right + k + 1)) FOR k IN generate_series(greatest(n_both, n_left::DOUBLE / n * n_right - 9 * sqrt(n_left::DOUBLE / n * n_right) - 20)::BIGINT, least(n_left, n_right, greatest(n_both, n_left::DOUBLE / n * n_right) + 9 * sqrt(n_left::DOUBLE / n * n_right) + 20)::BIGINT)])) END;
