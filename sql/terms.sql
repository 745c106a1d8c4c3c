-- The words of a text, as a list. docs/text.md has the rules.

CREATE OR REPLACE TEMP MACRO english_stop_words() AS string_split(
    'a about above after again against all also am an and any are as at be because been before being below between both '
    || 'but by can could did do does doing down during each few for from further had has have having he he''d he''ll he''s '
    || 'her here hers herself him himself his how i i''d i''ll i''m i''ve if in into is it it''s its itself just let''s me '
    || 'more most my myself nor of off on once only or other our ours ourselves out over own same she she''d she''ll she''s '
    || 'should so some such than that that''s the their theirs them themselves then there there''s these they they''d '
    || 'they''ll they''re they''ve this those through to too under until up very was we we''d we''ll we''re we''ve were what '
    || 'what''s when where which while who whom why will with would you you''d you''ll you''re you''ve your yours yourself '
    || 'yourselves', ' ');

-- Where stop words go, what is left of "isn't" is "not". Text that a tokenizer has split, as "it 's" is, is joined again.
CREATE OR REPLACE TEMP MACRO _terms_whole(_raw, _stops) AS
CASE WHEN NOT regexp_matches(_raw, 'n[''’][tT]|N[''’]T| [''’]|[cC]annot|CANNOT') THEN _raw ELSE regexp_replace(
    regexp_replace(_raw, '(?i) (n[''’]t|[''’](?:s|m|d|re|ve|ll))([\s.,;:!?)]|$)', '\1\2', 'g'),
    '(?i)\b(?:[a-z]*n[''’]t|cannot)\b', CASE WHEN len(_stops::VARCHAR[]) = 0 THEN '\0' ELSE 'not' END, 'g') END;

-- Each match of a regular expression costs as much as splitting ten words, so ASCII text is matched only where it has
-- rare punctuation, and may leave empty words. Other text is matched word by word: a word, a flag, or an emoji.
CREATE OR REPLACE TEMP MACRO _terms_split(_text, _stops) AS
CASE WHEN strlen(_text) = length(_text) THEN string_split(regexp_replace(
    replace(replace(replace(lower(_terms_whole(_text, _stops)), '.', ' '), ',', ' '), '_', ' '),
    '[^a-z0-9'' ]+|\B''|''\B', ' ', 'g'), ' ')
ELSE regexp_extract_all(
    nfc_normalize(lower(replace(replace(replace(_terms_whole(_text, _stops), '’', ''''), chr(65039), ''), chr(173), ''))),
    '[\pL\pN][\pL\pN\pM]*(?:[''\x{200C}][\pL\pN][\pL\pN\pM]*)*|[\x{1F1E6}-\x{1F1FF}]{2}|'
    || '[\x{2300}-\x{23FF}\x{2600}-\x{27BF}\x{2B00}-\x{2BFF}\x{1F000}-\x{1FAFF}]'
    || '(?:[\x{1F3FB}-\x{1F3FF}]|\x{200D}[\x{2190}-\x{2BFF}\x{1F000}-\x{1FAFF}])*') END;

CREATE OR REPLACE TEMP MACRO _terms_singular(_word) AS
CASE WHEN NOT suffix(_word, 's') THEN _word
     WHEN suffix(_word, '''s') THEN _word[:-3]
     WHEN strlen(_word) < 4 OR regexp_matches(_word, '[siu]s$|^(news|series|species|always|perhaps|lens)$') THEN _word
     WHEN regexp_matches(_word, '..ies$') AND NOT regexp_matches(_word, '(mov|cook|calor)ies$') THEN _word[:-4] || 'y'
     WHEN regexp_matches(_word, '(ss|x|ch|sh|zz)es$') THEN _word[:-3]
     ELSE _word[:-2] END;

-- After the first step of Porter's stemmer: what is left without -ed or -ing gets its e back, or loses a doubled letter.
CREATE OR REPLACE TEMP MACRO _terms_mended(_root) AS
CASE WHEN regexp_matches(_root, '..(bb|gg|mm|nn|pp|rr|tt)$') THEN _root[:-2]
     WHEN regexp_matches(_root, '([^aeo]at|[bcdgkpt]l|[iy]z|[cuv]|[adr]g|[^s]s|[^aeiou][iu][dr])$|^[^aeiou]*[aeiou][^aeiouwxy]$')
     THEN _root || 'e' ELSE _root END;

CREATE OR REPLACE TEMP MACRO _terms_plain(_word) AS
CASE WHEN NOT (suffix(_word, 'ed') OR suffix(_word, 'ing')) THEN _word
     WHEN NOT regexp_full_match(_word, '[a-z]*[aeiouy][a-z]*(ed|ing)') OR strlen(_word) < 4
          OR regexp_matches(_word, 'eed$|thing$|^(morning|evening|during|hundred)$') THEN _word
     WHEN suffix(_word, 'ied') THEN CASE WHEN strlen(_word) > 4 THEN _word[:-4] || 'y' ELSE _word[:-2] END
     ELSE _terms_mended(regexp_replace(_word, '(ed|ing)$', '')) END;

CREATE OR REPLACE TEMP MACRO _terms_runs(_words, _longest) AS
flatten(list_transform(range(_longest::INTEGER), lambda _more: list_transform(
    range(1, len(_words) - _more + 1), lambda _at: concat_ws(' ', _words[_at],
        CASE WHEN _more > 0 THEN _words[_at + 1] END, CASE WHEN _more > 1 THEN _words[_at + 2] END,
        CASE WHEN _more > 2 THEN _words[_at + 3] END, CASE WHEN _more > 3 THEN _words[_at + 4] END))));

-- NULL for stop_words means the English ones, which one automaton finds sooner than a search of their list does.
CREATE OR REPLACE TEMP MACRO _terms_kept(_from, _stops) AS
list_filter(_terms_split(_from, _stops), lambda _term: _term <> '' AND NOT CASE
    WHEN _stops IS NULL THEN regexp_full_match(_term, list_aggregate(english_stop_words(), 'string_agg', '|'))
    ELSE list_contains(
        list_transform(_stops::VARCHAR[], lambda _stop: nfc_normalize(lower(replace(_stop, '’', '''')))), _term) END);

-- Each mention of an argument is bound anew, so the words pass from stage to stage by name.
CREATE OR REPLACE TEMP MACRO terms(text, stem := false, ngrams := 1, stop_words := NULL) AS
list_transform(
    list_transform([_terms_kept(text::VARCHAR, stop_words)], lambda _kept: CASE
        WHEN stem THEN list_transform(list_transform(_kept, lambda _each: _terms_singular(_each)), lambda _one: _terms_plain(_one))
        ELSE _kept END),
    lambda _all: CASE WHEN ngrams = 1 THEN _all
        WHEN ngrams IN (2, 3, 4, 5) THEN CASE WHEN _all IS NOT NULL THEN _terms_runs(_all, ngrams) END
        ELSE error('ngrams is the most words in a term: a whole number from 1 to 5.') END)[1];
