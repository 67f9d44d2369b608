suppressMessages(library(survival))

with_eaa <- function(d) {
  d$eaa <- .lm.fit(cbind(1, d$age), d$y)$residuals / 5
  d
}

cox_alone <- per_clock(function(d) exp(coef(coxph(Surv(time, event) ~ eaa + spline(age) + sex, with_eaa(d)))[1]))

cox_checked <- per_clock(function(d) {
  d <- with_eaa(d)
  fit <- coxph(Surv(time, event) ~ eaa + spline(age) + sex, d, x = TRUE)
  cox.zph(fit)
  coxph(Surv(time, event) ~ spline(eaa) + spline(age) + sex, d)
  exp(coef(fit)[1])
})

curves <- function(folder) {
  d <- fread(file.path(folder, "table.csv"))
  function() {
    quantile(survfit(Surv(time, event) ~ group, d, conf.type = "log-log"), 0.5)
    survdiff(Surv(time, event) ~ group, d)$chisq
  }
}

conditional_maximum <- function(d) {
  maxstat::maxstat.test(Surv(time, event) ~ eaa, with_eaa(d), smethod = "LogRank", pmethod = "condMC", B = 9999, minprop = 0.2, maxprop = 0.8)
}
maxstat_statistic <- per_clock(function(d) conditional_maximum(d)$statistic)
maxstat_events <- per_clock(function(d) { conditional_maximum(d); sum(d$event) })
