/* The runs of one program that took the most CPU time, each by the word that tells it from the others. */
#include "reports/summary/parts.h"
#include "reports/summary/tally.h"

#define MIN_COMMANDS 3
#define MAX_SHOWN 4

struct word_counts {
	struct interner words;
	VEC(uint32_t) counts; /* by word: how often the command lines have it */
};

static uint32_t *count_of(struct word_counts *all, const char *word)
{
	uint32_t id = interner_add(&all->words, word);

	if (id == all->counts.len)
		VEC_PUSH(&all->counts, 0);
	return &all->counts.items[id];
}

/* A source file, or else the first of the rarest words. The caller frees it. */
static char *distinctive_word(struct word_counts *all, const char *command)
{
	wildcards sources = ANY_OF("*.[cCsS]", "*.cc", "*.cpp", "*.cxx", "*.rs", "*.go", "*.java", "*.f90",
				   "*.ts", "*.swift");
	AUTO_FREE char *copy = xstrdup(command);
	const char *best = command;
	uint64_t best_rank = UINT64_MAX;

	for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
		uint64_t rank = *count_of(all, word) + (wildcards_match(sources, word) ? 0 : 1ULL << 32);

		if (*word && *word != '-' && rank < best_rank) {
			best = word;
			best_rank = rank;
		}
	}
	return xstrdup(*basename(best) ? basename(best) : best);
}

void summary_commands(struct summary *summary, string_id program)
{
	const struct profile *profile = summary->profile;
	CLEANUP(tally_free) struct tally commands = { 0 };
	CLEANUP(buffer_free) struct buffer line = { 0 };
	struct word_counts all = { 0 };

	for (size_t i = 0; i < profile_weight_count(profile); i++) {
		struct profile_total total = profile_weight_at(profile, i);
		const struct profile_process *process =
			&profile->processes.items[profile->threads.items[total.key.thread].process];

		if (total.key.state == STATE_RUNNING && process->name == program &&
		    strchr(profile_text(profile, process->cmdline), ' '))
			tally_add(&commands, process->cmdline, total.weight);
	}
	if (commands.len < MIN_COMMANDS)
		return;
	tally_sort(&commands);
	VEC_EACH(command, &commands) {
		AUTO_FREE char *copy = xstrdup(profile_text(profile, command->key));

		for (char *rest = copy, *word; (word = strsep(&rest, " "));)
			++*count_of(&all, word);
	}
	buffer_puts(&line, "  the slowest: ");
	for (size_t i = 0, fitting = 0; i < MIN(commands.len, MAX_SHOWN) && line.len != fitting; i++) {
		AUTO_FREE char *word = distinctive_word(&all, profile_text(profile, commands.items[i].key));

		fitting = line.len;
		buffer_puts(&line, i ? ", " : "");
		readable_append_name(&line, word, 32);
		buffer_printf(&line, " %s", readable_weight(profile, commands.items[i].weight).text);
		if (readable_width(buffer_text(&line)) > summary->width)
			buffer_truncate(&line, fitting);
	}
	buffer_printf(summary->text, "%s\n", buffer_text(&line));
	interner_free(&all.words);
	VEC_FREE(&all.counts);
}
