//! BM25F over an inverted index.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fmt;

use mcp_fn_core::ToolError;

use crate::document::ToolDocument;
use crate::ranker::Ranker;
use crate::tokenizer::{extract_terms, split_words};

/// BM25's `k1`: how quickly repetitions of a term stop adding to a score.
const TERM_SATURATION: f32 = 1.2;
/// BM25's `b`: how much a long field is penalized.
const LENGTH_NORMALIZATION: f32 = 0.75;
/// The weights of the name, the description and the parameters.
const FIELD_WEIGHTS: [f32; FIELD_COUNT] = [3.0, 1.0, 0.3];
const FIELD_COUNT: usize = 3;
/// Stop words count only in names, where they can be the only difference, as in `turn_on` and
/// `turn_off`. This is their weight in a query.
const STOP_WORD_WEIGHT: f32 = 0.1;

/// The default [`Ranker`]: BM25 over names, descriptions and parameters, with English stemming and
/// stop words, and with identifiers split into words.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bm25;

/// The index of [`Bm25`].
pub struct Bm25Index {
    term_ids: HashMap<String, TermId>,
    /// For each term, the tools that contain it.
    postings: Vec<Vec<Posting>>,
    tool_count: usize,
}

type TermId = usize;

struct Posting {
    tool_index: u32,
    /// The term's contribution to the tool's score.
    score: f32,
}

impl Ranker for Bm25 {
    type Index = Bm25Index;

    async fn build_index(&self, tools: Vec<ToolDocument>) -> Result<Bm25Index, ToolError> {
        Ok(Bm25Index::new(&tools))
    }

    async fn rank_tools(
        &self,
        index: &Bm25Index,
        query: &str,
    ) -> Result<impl Iterator<Item = usize>, ToolError> {
        let scores = index.score_tools(query).into_iter().enumerate();
        // Positive floats are ordered like their bits.
        let mut matches: BinaryHeap<_> = scores
            .filter(|&(_, score)| score > 0.0)
            .map(|(tool_index, score)| (score.to_bits(), Reverse(tool_index)))
            .collect();
        Ok(std::iter::from_fn(move || matches.pop().map(|(_, Reverse(tool_index))| tool_index)))
    }
}

/// Assigns ids to terms, and stems each distinct word once.
#[derive(Default)]
struct Vocabulary<'a> {
    term_ids: HashMap<String, TermId>,
    /// The id of each term of a word, and whether it is a stop word.
    word_terms: HashMap<&'a str, Vec<(TermId, bool)>>,
}

impl<'a> Vocabulary<'a> {
    fn encode_words(
        &mut self,
        words: impl Iterator<Item = &'a str>,
        keeps_stop_words: bool,
    ) -> Vec<TermId> {
        let mut encoded = Vec::new();
        for word in words {
            let terms = self.word_terms.entry(word).or_insert_with(|| {
                let terms = extract_terms(word).into_iter().map(|term| {
                    let next_id = self.term_ids.len();
                    (*self.term_ids.entry(term.stem).or_insert(next_id), term.is_stop_word)
                });
                terms.collect()
            });
            let terms = terms.iter().filter(|(_, is_stop_word)| keeps_stop_words || !is_stop_word);
            encoded.extend(terms.map(|(term_id, _)| term_id));
        }
        encoded
    }

    fn encode_fields(&mut self, tool: &'a ToolDocument) -> [Vec<TermId>; FIELD_COUNT] {
        [
            self.encode_words(std::iter::once(tool.name.as_str()), true),
            self.encode_words(split_words(&tool.description), false),
            self.encode_words(split_words(&tool.parameters), false),
        ]
    }
}

impl Bm25Index {
    fn new(tools: &[ToolDocument]) -> Self {
        let mut vocabulary = Vocabulary::default();
        let documents: Vec<_> = tools.iter().map(|tool| vocabulary.encode_fields(tool)).collect();
        let tool_count = tools.len() as f32;
        let mean_lengths: [f32; FIELD_COUNT] = std::array::from_fn(|field| {
            documents.iter().map(|fields| fields[field].len()).sum::<usize>() as f32 / tool_count
        });

        // A posting's score is first the term's weighted frequency.
        let mut postings: Vec<Vec<Posting>> = Vec::new();
        postings.resize_with(vocabulary.term_ids.len(), Vec::new);
        for (tool_index, fields) in (0..).zip(&documents) {
            for (field, term_ids) in fields.iter().enumerate() {
                let relative_length = term_ids.len() as f32 / mean_lengths[field];
                let frequency = FIELD_WEIGHTS[field]
                    / (1.0 - LENGTH_NORMALIZATION + LENGTH_NORMALIZATION * relative_length);
                for &term_id in term_ids {
                    match postings[term_id].last_mut() {
                        Some(posting) if posting.tool_index == tool_index => {
                            posting.score += frequency;
                        }
                        _ => postings[term_id].push(Posting { tool_index, score: frequency }),
                    }
                }
            }
        }
        for term_postings in &mut postings {
            let match_count = term_postings.len() as f32;
            let idf = ((tool_count - match_count + 0.5) / (match_count + 0.5)).ln_1p();
            for posting in term_postings {
                posting.score = idf * posting.score / (TERM_SATURATION + posting.score);
            }
        }
        Self { term_ids: vocabulary.term_ids, postings, tool_count: tools.len() }
    }

    fn score_tools(&self, query: &str) -> Vec<f32> {
        let mut terms: Vec<_> = split_words(query).flat_map(extract_terms).collect();
        terms.sort_by(|left, right| left.stem.cmp(&right.stem));
        terms.dedup_by(|left, right| left.stem == right.stem);
        let mut scores = vec![0.0; self.tool_count];
        for term in terms {
            let Some(&term_id) = self.term_ids.get(&term.stem) else { continue };
            let weight = if term.is_stop_word { STOP_WORD_WEIGHT } else { 1.0 };
            for posting in &self.postings[term_id] {
                scores[posting.tool_index as usize] += weight * posting.score;
            }
        }
        scores
    }
}

impl fmt::Debug for Bm25Index {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Bm25Index").field("tool_count", &self.tool_count).finish_non_exhaustive()
    }
}
