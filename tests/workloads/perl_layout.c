/* Compiles only if the offsets that ebprof has for Perl are those of the headers that it is given. */
#if __has_include(<EXTERN.h>)
#include <EXTERN.h>
#include <perl.h>

#include "runtimes/perl/layout.h"

#define SAME(ours, theirs) _Static_assert(PERL_##ours == (theirs), #ours)

#ifdef USE_ITHREADS
#define SHIFT (PERL_VERSION == 32 ? PERL_5_32_INTERPRETER_SHIFT : 0)
SAME(INTERPRETER_OP, offsetof(PerlInterpreter, Iop));
SAME(INTERPRETER_CURCOP, offsetof(PerlInterpreter, Icurcop) - SHIFT);
SAME(INTERPRETER_CURSTACKINFO, offsetof(PerlInterpreter, Icurstackinfo) - SHIFT);
SAME(COP_FILE, offsetof(COP, cop_file));
#else
SAME(COP_FILE, offsetof(COP, cop_filegv));
#endif
#if PERL_VERSION >= 36
SAME(HV_AUX, offsetof(struct xpvhv_with_aux, xhv_aux));
SAME(CXT_DEFER, CXt_DEFER);
#endif
SAME(STACKINFO_CXSTACK, offsetof(PERL_SI, si_cxstack));
SAME(STACKINFO_PREV, offsetof(PERL_SI, si_prev));
SAME(STACKINFO_CXIX, offsetof(PERL_SI, si_cxix));
SAME(STACKINFO_CXSUBIX, offsetof(PERL_SI, si_cxsubix));
SAME(CONTEXT_SIZE, sizeof(PERL_CONTEXT));
SAME(CONTEXT_OLDCOP, offsetof(PERL_CONTEXT, blk_oldcop));
SAME(CONTEXT_RETOP, offsetof(PERL_CONTEXT, blk_sub.retop));
SAME(CONTEXT_RETOP, offsetof(PERL_CONTEXT, blk_eval.retop));
SAME(CONTEXT_OLD_CXSUBIX, offsetof(PERL_CONTEXT, blk_sub.old_cxsubix));
SAME(CONTEXT_OLD_NAMESV, offsetof(PERL_CONTEXT, blk_eval.old_namesv));
SAME(CONTEXT_CV, offsetof(PERL_CONTEXT, blk_sub.cv));
SAME(CONTEXT_CV, offsetof(PERL_CONTEXT, blk_format.cv));
SAME(CONTEXT_TYPE_MASK, CXTYPEMASK);
SAME(CXT_NULL, CXt_NULL);
SAME(CXT_BLOCK, CXt_BLOCK);
SAME(CXT_SUB, CXt_SUB);
SAME(CXT_FORMAT, CXt_FORMAT);
SAME(CXT_EVAL, CXt_EVAL);
SAME(CXP_MULTICALL, CXp_MULTICALL);
SAME(CXP_SUB_RE, CXp_SUB_RE);
SAME(CXP_SUB_RE_FAKE, CXp_SUB_RE_FAKE);
SAME(CXP_REAL, CXp_REAL);
SAME(CXP_EVALBLOCK, CXp_TRYBLOCK);
SAME(OP_TYPE, offsetof(OP, op_targ) + sizeof(PADOFFSET));
SAME(COP_LINE, offsetof(COP, cop_line));
SAME(SV_FLAGS, offsetof(SV, sv_flags));
SAME(SV_VALUE, offsetof(SV, sv_u));
SAME(SV_FLAGS, offsetof(struct perl_head, flags));
SAME(SV_VALUE, offsetof(struct perl_head, value));
SAME(SVT_PVGV, (int)SVt_PVGV);
SAME(SVT_PVHV, (int)SVt_PVHV);
SAME(SVT_PVCV, (int)SVt_PVCV);
SAME(SVT_PVFM, (int)SVt_PVFM);
SAME(SVF_OOK, SVf_OOK);
SAME(CV_STASH, offsetof(XPVCV, xcv_stash));
SAME(CV_START, offsetof(XPVCV, xcv_start_u));
SAME(CV_GV, offsetof(XPVCV, xcv_gv_u));
SAME(CV_FILE, offsetof(XPVCV, xcv_file));
SAME(CV_FLAGS, offsetof(XPVCV, xcv_flags));
SAME(CVF_ANON, CVf_ANON);
SAME(CVF_NAMED, CVf_NAMED);
SAME(CVF_LEXICAL, CVf_LEXICAL);
SAME(GV_NAME, offsetof(XPVGV, xiv_u));
SAME(GV_STASH, offsetof(XPVGV, xnv_u));
SAME(HV_MAX, offsetof(XPVHV, xhv_max));
SAME(AUX_NAME_COUNT, offsetof(struct xpvhv_aux, xhv_name_count));
SAME(HEK_LEN, offsetof(HEK, hek_len));
SAME(HEK_KEY, offsetof(HEK, hek_key));
SAME(HEK_UTF8, HVhek_UTF8);

int perl_layout_was_checked;
#endif
